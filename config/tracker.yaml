# The tracker's parameters, at their defaults. Copy this file and pass it as params_file:=.
# The launch arguments box, model and device win over it.
/**:
  ros__parameters:
    # "x,y,w,h" of the target in the first frame, in pixels. Empty: wait for a box on ~/target.
    box: ""

    # A .safetensors model, or the authors' Mamba_FETrack_ep0050.pth. Empty: the shipped model.
    model: ""
    # auto, cpu, cuda or cuda:N. auto takes a GPU that works.
    device: auto
    # auto: the fastest arithmetic that keeps the accuracy. float32: no rounding beyond that.
    precision: auto
    # The selective scan's kernel: auto, numba (CPU), triton or mamba_ssm (CUDA), or torch.
    scan: auto

    # model: extend a short exposure's event window backwards to the model's minimum.
    # exposure: use the exposure's events alone, as the paper does.
    window: model

    # These two apply only while nothing is published on the exposure topic.
    # Where the image stamp lies: libcaer and rpg, mid-exposure; dv, at its start.
    # auto goes by the type of the event messages.
    driver: auto
    # Set this to the driver's exposure. It also serves for a driver's bag given as source:=.
    exposure_us: 5000

    # Horizontal. It gives ~/bearing where camera_info has no calibration. 56 is a 6 mm lens.
    field_of_view_deg: 56.0

    # Skip to the newest frame when the waiting ones would take longer than this. 0: always.
    max_lag_ms: 100.0

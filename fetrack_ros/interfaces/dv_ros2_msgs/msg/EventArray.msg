std_msgs/Header header
uint32 height
uint32 width
dv_ros2_msgs/Event[] events

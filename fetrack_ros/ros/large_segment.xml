<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default shared-memory segment, 512 kB, is smaller than one message at a DAVIS346's
     top rate. A publisher needs this profile; the built-in transports, UDP among them, stay. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_segment</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="fetrack" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_segment</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>

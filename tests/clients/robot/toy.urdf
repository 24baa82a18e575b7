<!-- A trunk and two arms that rest pointing down. Its hands have no collision shape, like the G1's. -->
<robot name="toy">
  <link name="base"><collision><geometry><box size="0.16 0.26 0.2"/></geometry></collision></link>
  <link name="trunk">
    <collision><origin xyz="0 0 0.2"/><geometry><box size="0.14 0.22 0.36"/></geometry></collision>
    <collision><origin xyz="0 0 0.47"/><geometry><sphere radius="0.08"/></geometry></collision>
  </link>
  <joint name="waist" type="revolute">
    <parent link="base"/><child link="trunk"/><origin xyz="0 0 0.1"/><axis xyz="0 0 1"/>
    <limit lower="-1" upper="1"/>
  </joint>
  <link name="left_mount"><collision><geometry><sphere radius="0.02"/></geometry></collision></link>
  <link name="left_shoulder"><collision><geometry><sphere radius="0.03"/></geometry></collision></link>
  <link name="left_upper">
    <collision><origin xyz="0 0 -0.12"/><geometry><cylinder radius="0.025" length="0.14"/></geometry></collision>
  </link>
  <link name="left_lower">
    <collision><origin xyz="0 0 -0.1"/><geometry><cylinder radius="0.02" length="0.14"/></geometry></collision>
    <visual><origin xyz="0 0 -0.22"/><geometry><box size="0.06 0.03 0.1"/></geometry></visual>
  </link>
  <joint name="left_pitch" type="revolute">
    <parent link="trunk"/><child link="left_mount"/><origin xyz="0 0.19 0.34"/><axis xyz="0 1 0"/>
    <limit lower="-3" upper="1.5"/>
  </joint>
  <joint name="left_roll" type="revolute">
    <parent link="left_mount"/><child link="left_shoulder"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.5" upper="2.6"/>
  </joint>
  <joint name="left_yaw" type="revolute">
    <parent link="left_shoulder"/><child link="left_upper"/><origin xyz="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-2.6" upper="2.6"/>
  </joint>
  <joint name="left_elbow" type="revolute">
    <parent link="left_upper"/><child link="left_lower"/><origin xyz="0 0 -0.24"/><axis xyz="0 -1 0"/>
    <limit lower="0" upper="2.4"/>
  </joint>
  <link name="right_mount"><collision><geometry><sphere radius="0.02"/></geometry></collision></link>
  <link name="right_shoulder"><collision><geometry><sphere radius="0.03"/></geometry></collision></link>
  <link name="right_upper">
    <collision><origin xyz="0 0 -0.12"/><geometry><cylinder radius="0.025" length="0.14"/></geometry></collision>
  </link>
  <link name="right_lower">
    <collision><origin xyz="0 0 -0.1"/><geometry><cylinder radius="0.02" length="0.14"/></geometry></collision>
    <visual><origin xyz="0 0 -0.22"/><geometry><box size="0.06 0.03 0.1"/></geometry></visual>
  </link>
  <joint name="right_pitch" type="revolute">
    <parent link="trunk"/><child link="right_mount"/><origin xyz="0 -0.19 0.34"/><axis xyz="0 1 0"/>
    <limit lower="-3" upper="1.5"/>
  </joint>
  <joint name="right_roll" type="revolute">
    <parent link="right_mount"/><child link="right_shoulder"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-2.6" upper="0.5"/>
  </joint>
  <joint name="right_yaw" type="revolute">
    <parent link="right_shoulder"/><child link="right_upper"/><origin xyz="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-2.6" upper="2.6"/>
  </joint>
  <joint name="right_elbow" type="revolute">
    <parent link="right_upper"/><child link="right_lower"/><origin xyz="0 0 -0.24"/><axis xyz="0 -1 0"/>
    <limit lower="0" upper="2.4"/>
  </joint>
</robot>

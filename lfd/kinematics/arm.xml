<!-- A 7-joint arm with a Franka Panda's published link dimensions and limits, in simple shapes.
     Its base frame is the world's, on the top of a table. Servos are added when it is loaded. -->
<mujoco model="lfd arm">
  <compiler angle="radian"/>
  <option cone="elliptic" impratio="10"/>
  <visual><global azimuth="150" elevation="-24"/></visual>
  <statistic center="0.3 0 0.28" extent="1.05"/>

  <default>
    <joint armature="0.1"/>
    <!-- In the simulation the arm touches the table and the cube, but not itself. Its hubs and
         base (contype 2) touch nothing there, but count in the collision checks. -->
    <geom type="capsule" rgba="0.93 0.93 0.95 1" contype="1" conaffinity="0" density="700"/>
    <default class="hub"><geom type="cylinder" rgba="0.2 0.42 0.75 1" contype="2"/></default>
    <default class="finger">
      <joint type="slide" armature="0.5"/>
      <geom type="box" size="0.01 0.005 0.028" rgba="0.2 0.22 0.26 1" friction="1.5"
            solref="0.005 1" solimp="0.95 0.99 0.001" priority="1"/>
    </default>
    <default class="scene"><geom type="box" conaffinity="1"/></default>
  </default>

  <custom>
    <!-- Limits of the driven joints, in order. -->
    <numeric name="velocity" data="2.175 2.175 2.175 2.175 2.61 2.61 2.61 0.2"/>
    <numeric name="acceleration" data="15 7.5 10 12.5 15 20 20 2"/>
    <numeric name="jerk" data="7500 3750 5000 6250 7500 10000 10000 1000"/>
  </custom>

  <worldbody>
    <geom name="table" class="scene" pos="0.3 0 -0.02" size="0.5 0.6 0.02" rgba="0.84 0.74 0.6 1"/>
    <geom name="base" type="cylinder" fromto="0 0 0 0 0 0.14" size="0.085" rgba="0.2 0.22 0.26 1"
          contype="2"/>
    <body name="link1" pos="0 0 0.333">
      <joint name="joint1" range="-2.8973 2.8973" actuatorfrcrange="-87 87"/>
      <geom fromto="0 0 -0.19 0 0 -0.03" size="0.06"/>
      <body name="link2" quat="1 -1 0 0">
        <joint name="joint2" range="-1.7628 1.7628" actuatorfrcrange="-87 87"/>
        <geom class="hub" size="0.066 0.07"/>
        <geom fromto="0 -0.03 0 0 -0.18 0" size="0.055"/>
        <body name="link3" pos="0 -0.316 0" quat="1 1 0 0">
          <joint name="joint3" range="-2.8973 2.8973" actuatorfrcrange="-87 87"/>
          <geom fromto="0 0 -0.12 0.0825 0 0" size="0.052"/>
          <body name="link4" pos="0.0825 0 0" quat="1 1 0 0">
            <joint name="joint4" range="-3.0718 -0.0698" actuatorfrcrange="-87 87"/>
            <geom class="hub" size="0.06 0.064"/>
            <geom fromto="0 0 0 -0.0825 0.11 0" size="0.05"/>
            <body name="link5" pos="-0.0825 0.384 0" quat="1 -1 0 0">
              <joint name="joint5" range="-2.8973 2.8973" actuatorfrcrange="-12 12"/>
              <geom fromto="0 0 -0.26 0 0 -0.03" size="0.044"/>
              <body name="link6" quat="1 1 0 0">
                <joint name="joint6" range="-0.0175 3.7525" actuatorfrcrange="-12 12"/>
                <geom class="hub" size="0.05 0.054"/>
                <geom fromto="0 0 0 0.088 0 0" size="0.04"/>
                <body name="link7" pos="0.088 0 0" quat="1 1 0 0">
                  <joint name="joint7" range="-2.8973 2.8973" actuatorfrcrange="-12 12"/>
                  <geom class="hub" fromto="0 0 0.02 0 0 0.107" size="0.042"/>
                  <body name="hand" pos="0 0 0.107" euler="0 0 -0.7853981634">
                    <geom type="box" pos="0 0 0.029" size="0.025 0.075 0.029"/>
                    <site name="tool" pos="0 0 0.1034" group="4"/>
                    <!-- One finger rides on the other, so that one joint is the whole opening. -->
                    <body name="right_finger" pos="0 0 0.086">
                      <joint name="centring" class="finger" axis="0 -1 0"/>
                      <geom class="finger" pos="0 -0.005 0"/>
                      <body name="left_finger">
                        <joint name="gripper" class="finger" axis="0 1 0" range="0 0.08"
                               actuatorfrcrange="-40 40" damping="200"/>
                        <geom class="finger" pos="0 0.005 0"/>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
    <body name="cube" pos="0.5 -0.2 0.02">
      <freejoint/>
      <geom name="cube" class="scene" size="0.02 0.02 0.02" mass="0.05" rgba="0.88 0.3 0.2 1"/>
    </body>
  </worldbody>

  <equality>
    <joint joint1="centring" joint2="gripper" polycoef="0 0.5 0 0 0" solref="0.005 1"
           solimp="0.99 0.999 0.001"/>
  </equality>

  <keyframe>
    <key name="home" qpos="0 -0.3 0 -2.2 0 1.9 0.7853981634 0.04 0.08  0.5 -0.2 0.02 1 0 0 0"/>
  </keyframe>
</mujoco>

# A letter by Gaussian mixture regression. Run with: lfd train configs/gmr.yaml
demos:
  source: ../demos_data/letter        # synthetic; x, y in metres
model:
  method: gmr
reproductions:
  as_shown: {}
  wider:
    via:                              # with no phase or time, the most probable phase is used
      - position: [-0.03, 0.15]
      - position: [0.17, 0.04]
output: ../runs/gmr

# A step that repeats. Run with: lfd train configs/wipe.yaml
demos:
  source: ../demos_data/wipe          # synthetic; three to seven strokes that advance along x
reproductions:                        # each becomes NAME.csv and NAME.png
  thorough:                           # the same area, in more and quicker strokes
    cycles: 20
    period: 0.9
  wider:
    via:
      - {cycle: each, position: {y: 0.15}}
output: ../runs/wipe

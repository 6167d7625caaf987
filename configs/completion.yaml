# The rest of a motion from its beginning. Run with: lfd train configs/completion.yaml
demos:
  source: ../demos_data/pick_place/synthetic_[1-5].csv
model:
  method: auto                        # the backend that ranks first; ProMP if they tie
completions:                          # each becomes NAME.csv and NAME.png
  sixth:
    observed:
      source: ../demos_data/pick_place/synthetic_6.csv
      channels: [y, z]                # x is not observed, and is predicted too
    until: 1.6                        # seconds
output: ../runs/completion

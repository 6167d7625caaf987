"""Print the table of success rates, with each simulator run in its own environment.

make tasks
make tasks ARGS="--method gmr --seed 3 --scenes 5"
"""

import argparse
import subprocess

CONDITIONS = ("clean", "untidy", "moved", "pushed")
WEAK = 90  # per cent, below which a task is named


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options are passed on.")
    simulators = {"metaworld": "Meta-World", "robosuite": "robosuite"}
    for simulator in simulators:
        parser.add_argument(f"--{simulator}", required=True, help="its environment's Python")
    pythons, others = parser.parse_known_args()
    print(f"| Simulator | Condition | Success, % | Tasks under {WEAK}% |\n|---|---|---|---|")
    for simulator, title in simulators.items():
        for condition in CONDITIONS:
            module = f"scripts.benchmarks.tasks.{simulator}"
            command = [getattr(pythons, simulator), "-m", module, "--condition", condition, *others]
            output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
            *tasks, (_, *means) = (line.split() for line in output.splitlines()[1:])
            weak = ", ".join(f"{name} {rate}" for name, rate, *_ in tasks if int(rate) < WEAK)
            print(f"| {title} | {condition} | {', '.join(means)} | {weak} |", flush=True)


if __name__ == "__main__":
    main()

"""build-undial and datatrove on the same 600,000 two-turn dialogs, with two workers each."""

import shutil
from pathlib import Path

from inputs import generate_chat_logs
from measure import GALAXY_DATA_COMMAND, create_parser, measure_command


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument(
        "--peer-python", required=True, help="a Python interpreter with datatrove-requirements.txt installed"
    )
    parser.add_argument("--dialogs", type=int, default=600_000)
    args = parser.parse_args()
    logs = generate_chat_logs(args.raw, args.scratch / f"logs-{args.dialogs}", args.dialogs, file_count=2)
    output_directory = args.scratch / "out"
    shutil.rmtree(output_directory, ignore_errors=True)
    options = ("--raw", args.raw, "--workers", 2, "--quiet")
    measurement = measure_command(
        *GALAXY_DATA_COMMAND,
        "build-undial",
        f"--source=logs={logs}",
        "--out",
        output_directory / "galaxy-data",
        *options,
    )
    baseline = measure_command(
        args.peer_python, Path(__file__).with_name("datatrove_job.py"), logs, output_directory / "datatrove"
    )
    print(f"input: {sum(file.stat().st_size for file in logs.iterdir()) / 1e6:.0f} MB")
    print(
        f"galaxy-data: {measurement}\ndatatrove: {baseline}\nratio: {baseline.seconds / measurement.seconds:.1f}x"
    )


if __name__ == "__main__":
    main()

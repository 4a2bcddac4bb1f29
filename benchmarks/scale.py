"""Time and memory as the input grows tenfold: Pushshift dumps, users' tables, and worst cases for partitioning."""

import shutil
from functools import partial

from inputs import generate_chat_logs, generate_message_rows, generate_pushshift_dumps
from measure import GALAXY_DATA_COMMAND, create_parser, measure_command

# Case -> (largest record count, source, generator of (raw directory, output directory, record count)).
CASES = {
    "dumps": (35_000_000, "reddit", partial(generate_pushshift_dumps, file_count=4)),
    "one-file": (5_000_000, "logs", partial(generate_chat_logs, file_count=1)),
    "message-rows": (5_000_000, "logs", partial(generate_message_rows, by_parent=False)),
    "parent-links": (5_000_000, "logs", partial(generate_message_rows, by_parent=True)),
    "one-thread": (5_000_000, "reddit", partial(generate_pushshift_dumps, file_count=1, single_thread=True)),
    "one-dialog": (5_000_000, "logs", partial(generate_chat_logs, file_count=1, repeat_dialog=True)),
}


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="default: all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the record counts")
    args = parser.parse_args()
    for case in args.case or CASES:
        max_record_count, source, generate_input = CASES[case]
        max_record_count = int(max_record_count * args.scale)
        for record_count in (max_record_count // 10, max_record_count):
            input_directory = generate_input(args.raw, args.scratch / f"{case}-{record_count}", record_count)
            output_directory = args.scratch / f"corpus-{case}"
            shutil.rmtree(output_directory, ignore_errors=True)
            options = ("--raw", args.raw, "--out", output_directory, "--workers", 2)
            measurement = measure_command(
                *GALAXY_DATA_COMMAND, "build-undial", f"--source={source}={input_directory}", *options
            )
            print(f"{case}, {record_count:,} records: {measurement}", flush=True)


if __name__ == "__main__":
    main()

"""Responses per second of pre-training on SGD, compared with a plain recipe on `transformers.BertModel`."""

import json
import shutil
import sys
from pathlib import Path

from measure import GALAXY_DATA_COMMAND, create_parser, measure_command


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--preset", default="compact")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--baseline-steps", type=int, default=6)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--precision", default="fp32", choices=("fp32", "bf16"), help="of both recipes")
    args = parser.parse_args()
    output_directory = args.scratch / "training-speed"
    shutil.rmtree(output_directory, ignore_errors=True)
    corpus, run_directory = output_directory / "sgd", output_directory / "run"
    config = output_directory / "run.toml"
    measure_command(
        *GALAXY_DATA_COMMAND, "build-unida", "--raw", args.raw, "--source=sgd", "--out", corpus, "--quiet"
    )
    config.write_text(
        f'validation_examples = 32\nvalidate_every = {args.steps}\nhardware.precision = "{args.precision}"\n'
    )
    options = (
        "--preset",
        args.preset,
        "--steps",
        args.steps,
        "--batch-size",
        args.batch_size,
        "--config",
        config,
        "--quiet",
    )
    training = measure_command(*GALAXY_DATA_COMMAND, "train", "--unida", corpus, "--out", run_directory, *options)
    baseline = measure_command(
        sys.executable,
        Path(__file__).with_name("plain_training.py"),
        run_directory,
        args.baseline_steps,
        args.precision,
    )
    throughputs = []
    for name, measurement, file in (("galaxy-data", training, "result.json"), ("plain", baseline, "plain.json")):
        result = json.loads((run_directory / file).read_bytes())
        throughputs.append(result["examples"] / result["seconds"])
        print(f"{name}: {throughputs[-1]:.2f} responses/s over {result['examples']:,} responses; {measurement}")
    print(f"ratio: {throughputs[0] / throughputs[1]:.1f}x")


if __name__ == "__main__":
    main()

"""The `build-unida` and `build-undial` commands."""

from typing import TYPE_CHECKING

from galaxy_data.cli.build_options import ExecutionOptions, InputOptions, OutputOptions

if TYPE_CHECKING:
    from galaxy_data.config.catalog import CorpusName


def build_unida(output: OutputOptions, inputs: InputOptions, execution: ExecutionOptions) -> None:
    """Build the labeled corpus, with the 20 unified acts."""
    _run_build("unida", output, inputs, execution)


def build_undial(output: OutputOptions, inputs: InputOptions, execution: ExecutionOptions) -> None:
    """Build the unlabeled corpus, cleaned and deduplicated."""
    _run_build("undial", output, inputs, execution)


def _run_build(
    corpus: "CorpusName", output: OutputOptions, inputs: InputOptions, execution: ExecutionOptions
) -> None:
    from galaxy_data.cli.rendering.corpora import print_build_result
    from galaxy_data.pipeline.build import build_corpus, get_output_directory

    manifest = build_corpus(
        corpus,
        output.out,
        append=output.append,
        overwrite=output.overwrite,
        report=not output.no_report,
        quiet=output.quiet,
        **inputs.to_arguments(),
        **vars(execution),
    )
    if not output.quiet:
        print_build_result(manifest, get_output_directory(corpus, output.out))

from generated import generate_files


def test_generated_files_are_current():
    assert [path.name for path, text in generate_files() if path.read_text(encoding="utf-8") != text] == []

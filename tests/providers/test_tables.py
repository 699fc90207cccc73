import pytest

from modelwire._providers.catalog.presets import PRESETS
from modelwire._providers.switches import Switches
from tests.providers.tables import DOCS, refreshed


@pytest.mark.parametrize(
    ("page", "names"), [("providers.md", PRESETS), ("switches.md", Switches.__struct_fields__)]
)
def test_the_tables_in_the_docs_match_the_data(page, names):
    text = (DOCS / page).read_text()
    assert text == refreshed(text), "run: python -m tests.providers.tables"
    assert [name for name in names if f"| `{name}` |" not in text] == []


def test_the_docs_say_what_is_absorbed_and_what_needs_the_server():
    text = (DOCS / "providers.md").read_text()
    assert PRESETS["vllm"].needs in text
    assert '`tool_call_id_style="alphanumeric_9"`' in text

import json

import pytest

from visual_explica.core.errors import InputError
from visual_explica.core.tables import FREE_TEXT, read_table
from visual_explica.core.text_files import read_text

FOREIGN = [
    ("清 乾隆,某博物馆", "gbk"), ("下雨了。", "gbk"), ("张三", "gbk"), ("清 乾隆,故宮", "big5"), ("明 永樂", "big5"),
    ("下雨了。", "big5"), ("雨が降った。", "shift_jis"), ("비가 왔다.", "euc_kr"), ("Шёл дождь.", "cp1251"),
    ("Paweł upadł.", "cp1250"), ("Έβρεξε πολύ.", "cp1253"),
]  # fmt: skip
WESTERN = [
    "Zoë paid €5 for a café crème — “déjà vu”.", "A informação não é útil.",
    "¿Qué pasó? ¡Él cayó!", "Größe: 5 m², 20 °C",
    "Hääyö päättyi.", "Þórður átti ýsu.", "«\xa0Été\xa0» créée",
    "© Émile, 10\xd715 cm, 3 m³, 5 µm, ½ cup, £4", "Ça, c\u2019est l\u2019été…",
]  # fmt: skip


@pytest.mark.parametrize(("text", "encoding"), FOREIGN)
def test_a_file_that_would_be_nonsense_is_refused_with_how_to_save_it(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(f"file_name,date\na.jpg,{text}\n".encode(encoding))
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_text(tmp_path / "t.csv")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", WESTERN)
def test_western_text_is_read_in_any_encoding(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "t.csv") == text


def test_a_json_list_is_a_table(tmp_path):
    (tmp_path / "t.json").write_text(json.dumps([{"id": 7, "answer": "left"}, {"id": 8, "answer": None}], indent=2))
    rows = read_table(tmp_path / "t.json", {"id": (), "answer": ()}, ["id"], FREE_TEXT)
    assert [row.cells for row in rows] == [{"id": "7", "answer": "left"}, {"id": "8", "answer": ""}]

"""Telling which Windows code page a file that is not UTF-8 was saved in."""

import re
from contextlib import suppress

# Each with its commonest characters, and the share of all that are not ASCII that those must have.
_TELLTALES = (
    ("cp932", "[ぁ-ヶ]", 0.2),
    ("cp949", "[이다는을를의에가하고지한로서기스트시합니면리어]", 0.2),
    ("gbk", "[的一是不了在有和为这中要时用以到会后先请再并文件行重新试目录建数据，。：]", 0.2),
    ("cp950", "[的一是不了在有和為這中要時用以到會後先請再並檔案行重新試目錄建資料，。：]", 0.2),
    ("cp1251", "[оеаинтсрвлкп]", 0.55),
    ("cp1253", "[αοιετσνηυρπκάέόί]", 0.6),
)


def code_page(data: bytes) -> str | None:
    """None if it is clearly not Western, and not clearly any other."""
    sample = data[:200_000]
    escaped = re.findall("[\udc80-\udcff]+", sample.decode("utf-8", "surrogateescape"))
    high = re.findall(rb"[\x80-\xff]+", sample)
    # Western text has an accent here and there; other scripts have whole words of such bytes.
    in_words = sum(len(run) for run in high if len(run) > 2 and len(set(run)) > 2)
    total = sum(map(len, high))
    if in_words * 3 <= total or sum(map(len, escaped)) * 3 <= total:
        return "cp1252"
    for name, telltale, share in _TELLTALES:
        with suppress(UnicodeDecodeError):
            foreign = re.sub("[\0-\x7f]+", "", data.decode(name)[:200_000])
            if len(re.findall(telltale, foreign)) >= share * len(foreign):
                return name
    return None if total >= 12 else "cp1252"

"""What a column of IDs is called."""

import re

from chainforest.data.spelling import name_words

NEARLY_ALL = 0.9  # of the rows, in which an ID is distinct
# What is numbered. After any other word, "number" may be a count and "id" the end of "lipid".
_THING = (
    r"(row|record|case|serial|sample|subject|patient|participant|respondent|person|user|member"
    r"|customer|cust|client|employee|emp|student|passenger|account|acct|order|invoice|ticket|claim"
    r"|policy|contract|loan|application|booking|transaction|session|item|product|part|reference"
    r"|tracking|card|phone|id)"
)
_ID_NAME = re.compile(
    r"(^| )(id ?\d?|uuid|guid|uid|pk|sku|key|code|no|nr|nro|identifier|identifiant|codigo|código)$"
    rf"|^id |{_THING} ?(id|no|nr|nbr|num|number|ref)$|\wnummer$|(编号|編號|序号|番号|번호)$"
    r"|^(index|idx|row|serial|number|nummer|num[eé]ro|n[uú]mero|номер|unnamed 0)$"
)


def is_named_as_id(name: str) -> bool:
    return bool(_ID_NAME.search(name_words(name)))

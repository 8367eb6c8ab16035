"""Makes the tables in fairjax/data/packaged from the publishers' files.

    FAIRJAX_DATA_DIR=raw python scripts/package_data.py [output folder]

fairjax/data/packaged/README.md says where to get those files.
"""

import csv
import gzip
import hashlib
import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path

SHA256 = {
    "compas/compas-scores-two-years.csv": (
        "c451db85908b2f7fef1d83203bedf6b71ecda0d5af468d82ae62178f91d0cc7d"
    ),
    "adult/adult.data": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
    "adult/adult.test": "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
    "german/german.data": "b21f3d81db8071257d5ff1deaeba1fd4303b62712e6fcc9715c7a86202cb5871",
}
# Known at screening, and naming nobody. The scores and all later columns would leak the label.
COMPAS_COLUMNS = (
    "race sex age age_cat juv_fel_count juv_misd_count juv_other_count priors_count "
    "c_charge_degree two_year_recid"
)
ADULT_COLUMNS = (
    "age workclass fnlwgt education education_years marital_status occupation relationship race "
    "sex capital_gain capital_loss hours_per_week native_country income"
)
GERMAN_COLUMNS = (
    "checking_account duration_months credit_history purpose amount savings employed_since "
    "installment_rate personal_status other_debtors resident_since property age "
    "other_installments housing existing_credits job dependants telephone foreign_worker credit"
)

Row = dict[str, str | int]


def read_lines(raw: Path, name: str) -> list[str]:
    content = (raw / name).read_bytes()
    if hashlib.sha256(content).hexdigest() != SHA256[name]:
        raise SystemExit(f"{raw / name} is not the publisher's file. Download it again.")
    return content.decode().splitlines()


def compas(raw: Path) -> Iterator[Row]:
    for row in csv.DictReader(read_lines(raw, "compas/compas-scores-two-years.csv")):
        if row["race"] in ("African-American", "Caucasian"):
            yield {column: row[column] for column in COMPAS_COLUMNS.split()}


def adult(raw: Path) -> Iterator[Row]:
    # The test file opens with a comment.
    lines = read_lines(raw, "adult/adult.data") + read_lines(raw, "adult/adult.test")[1:]
    for row in csv.DictReader(lines, ADULT_COLUMNS.split(), skipinitialspace=True):
        del row["fnlwgt"]  # The census's sampling weight says nothing about the person.
        row["income_over_50k"] = int(row.pop("income").startswith(">"))
        yield row


def german(raw: Path) -> Iterator[Row]:
    lines = read_lines(raw, "german/german.data")
    for row in csv.DictReader(lines, GERMAN_COLUMNS.split(), delimiter=" "):
        # Personal status spells out sex, so it could not stay among the inputs.
        row["sex"] = "female" if row.pop("personal_status") in ("A92", "A95") else "male"
        row["good_credit"] = int(row.pop("credit") == "1")
        yield row


def write(rows: list[Row], path: Path) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    path.write_bytes(gzip.compress(text.getvalue().encode(), mtime=0))


if __name__ == "__main__":
    packaged = Path(__file__).parents[1] / "fairjax" / "data" / "packaged"
    output = Path(sys.argv[1]) if len(sys.argv) > 1 else packaged
    for table in (compas, adult, german):
        write(
            list(table(Path(os.environ["FAIRJAX_DATA_DIR"]))), output / f"{table.__name__}.csv.gz"
        )

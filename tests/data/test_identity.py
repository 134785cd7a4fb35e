import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchkit.data.cohort.identity import Patient, Relation, may_be_one_site


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Leeds Hosp", "leeds hosp."),
        ("Leeds", "Leeds General"),
        ("Leeds Hospital", "Leeds Infirmary"),
        ("Charité", "CHARITE"),
        ("St. Mary's", "Saint Marys"),
        ("UCL", "University College London"),
        ("Radboud", "Radboudumc"),
        ("Nijmegen", "Nijmegan"),
        ("Site 01", "site1"),
        ("Leeds", "unknown"),
    ],
)
def test_sites_that_may_be_one(first, second):
    assert may_be_one_site(first, second) and may_be_one_site(second, first)


@pytest.mark.parametrize(
    ("first", "second"),
    [("north", "south"), ("Hospital A", "Hospital B"), ("Site 1", "Site 11"), ("UCL", "UCLA"), ("BMC", "BIDMC")],
)
def test_sites_that_differ(first, second):
    assert not may_be_one_site(first, second)


@pytest.mark.parametrize(
    ("first", "second", "relation"),
    [
        (("001", "Leeds"), ("1", "Leeds"), Relation.SAME),
        (("P-07", ""), ("p7", "York"), Relation.SAME),
        (("Patient 7", "Leeds"), ("7.0", "Leeds"), Relation.SAME),
        (("0", "Leeds"), ("000", "Leeds"), Relation.SAME),
        (("RX40712", "Leeds"), ("RX40712", "York"), Relation.SAME),
        (("ProstateX-0004", "RUNMC"), ("ProstateX-0004", "Nijmegen"), Relation.SAME),
        (("P1", "Leeds"), ("P1", "York"), Relation.NAMESAKE),
        (("1-11", "Leeds"), ("11-1", "Leeds"), Relation.DIFFERENT),
        (("10", "Leeds"), ("100", "Leeds"), Relation.DIFFERENT),
        (("N/A", "Leeds"), ("N/A", "Leeds"), Relation.DIFFERENT),
    ],
)
def test_patients(first, second, relation):
    assert Patient(*first).relation(Patient(*second)) is relation


@given(*[st.text("Aab01 -.é", max_size=6)] * 4)
def test_the_rule_is_symmetric(first, first_site, second, second_site):
    one, other = Patient(first, first_site), Patient(second, second_site)
    assert one.relation(other) is other.relation(one)

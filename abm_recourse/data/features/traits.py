"""Protected traits, known by the words of a column's name."""

import re

_PATTERNS = {
    "sex": "sex gender male female woman women sexo sexe geschlecht",
    "race": "race racial ethnic ethnicity hispanic latino caucasian african_american minority "
    "^(is_)?(black|white|asian)$",
    "origin": "^origin$ national_origin nationality native ^country$ country_of_(origin|birth) "
    "citizen citizenship foreigner foreign_?(worker|born|national) ^(is_)?foreign$ birthplace "
    "immigrant migrant",
    "religion": "religion religious",
    "disability": "disability disabled handicap",
    "marital status": "marital (marital|civil|family|fam|personal)_?stat(us)? married marriage "
    "^relationship(_status)?$ spouse divorced widow(ed|er)? (^|is_|status_)single$ estado_civil "
    "familienstand",
    "age": "age birth born dob yob birth(date|day|year) (date|year)ofbirth ^alter$ edad",
    "dependents": "(num|no|nof)?depend[ae]nts dependent_count ^dependent$ child(ren)? kids? "
    "kidhome teenhome people_liable (fam|family|household)_?(members|size) ^family$ pregnant "
    "pregnancy",
}
# With one of these words, a name is about a thing: the age of a car, a loan for a marriage.
_THINGS = (
    "accounts? acct app auto avg average building bureau business car card cl company credit debt "
    "device email file firm history home house invoice lines? loans? mortgage newest oldest phone "
    "property purpose relationship_age trades? tradelines? vehicle youngest"
)


def whole_words(patterns: str) -> re.Pattern[str]:
    """Matches whole words of a name, joined by "_", so that "mortgage" is not taken for age."""
    return re.compile(rf"(?:^|_)(?:{'|'.join(patterns.split())})(?:_|$)")


def words(name: str, numbers: bool = False) -> list[str]:
    """The words of a column's name: "NumberOfDependents" and "marital-status" alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"\d+|[^\W\d_]+" if numbers else r"[^\W\d_]+", spaced.casefold())


_TRAITS = {trait: whole_words(patterns) for trait, patterns in _PATTERNS.items()}
_OF_A_THING = whole_words(_THINGS)
_OF_A_PERSON = whole_words("applicant borrower client customer holder owner person birth dob")


def trait(name: str) -> str | None:
    """The protected trait that a column is named after."""
    key = "_".join(words(name))
    found = next((trait for trait, signs in _TRAITS.items() if signs.search(key)), None)
    is_thing = _OF_A_THING.search(key) and not _OF_A_PERSON.search(key)
    return None if is_thing and found in ("age", "marital status") else found

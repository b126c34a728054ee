"""Assign roles to the columns of a table. Names only choose defaults, which `checks` verifies."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from learnbench.benchmark.errors import LearnbenchError, check_name
from learnbench.benchmark.kt.importer.options import ROLES, ImportOptions
from learnbench.benchmark.kt.importer.table import Table

Roles = dict[str, list[int]]  # the column indices of each role

# Names in lower case without spaces or punctuation. Earlier names take precedence.
_ALIAS_TEXTS = {
    "student": "studentid anonstudentid userid learnerid studentnumber studentno student user "
    "learner pupil uid username email emailaddress studentname fullname name lastname",
    "question": "questionid problemid itemid exerciseid qid question problem item exercise "
    "problemname questionname questionnumber questionno itemnumber problemnumber taskid task",
    "kcs": "kcs kc kcdefault kcid kcids skillid skillids skill skills skillname skilltag kcname "
    "knowledgecomponent knowledgecomponents conceptid concept concepts topic topics",
    "correct": "correct iscorrect correctfirstattempt firstattempt correctness answerstate "
    "outcome result score mark response",
    "time": "firsttransactiontime timestamp datetime dateanswered answeredat submittedat "
    "completedat createdat datesubmitted time starttime date orderid",
}
ROLE_ALIASES = {role: text.split() for role, text in _ALIAS_TEXTS.items()}
# The columns that are read together with a detected column: (before, after).
_COMPANION_COLUMNS = {
    "problemname": ("", "stepname"),
    "lastname": ("", "firstname"),
} | dict.fromkeys(("timestamp", "time", "starttime"), ("date", ""))


@dataclass(frozen=True)
class ColumnSchema:
    names: Sequence[str]
    roles: Roles
    ignored: Collection[int] = ()
    detected_roles: Collection[str] = ()  # the roles that no option has assigned
    gradebook: list[int] = field(default_factory=list)  # a column for each question

    @property
    def unused_columns(self) -> list[int]:
        handled_columns = {*self.ignored, *self.gradebook}.union(*self.roles.values())
        return [index for index in range(len(self.names)) if index not in handled_columns]

    def get_names(self, role: str) -> list[str]:
        return [self.names[index] for index in self.roles.get(role, [])]

    def join_names(self, role: str) -> str:
        return " + ".join(map(repr, self.get_names(role)))

    def describe(self) -> str:
        parts = [f"{role} = {self.join_names(role)}" for role in ROLES if role in self.roles]
        for label, columns in [
            ("a gradebook with the questions", self.gradebook),
            ("not used:", self.unused_columns),
        ]:
            if columns:
                parts.append(f"{label} {format_names([self.names[index] for index in columns])}")
        return "; ".join(parts)


def format_names(names: Sequence[str], max_count: int = 12) -> str:
    texts = [repr(name[:60]) for name in names]
    return ", ".join(
        texts if len(texts) <= max_count else [*texts[: max_count - 2], "...", texts[-1]]
    )


def normalize_column_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def has_columns(header: Iterable[str], keys: str) -> bool:
    """Return whether `header` has all `keys`, which are normalized names separated by spaces."""
    return set(keys.split()) <= set(map(normalize_column_name, header))


def find_columns(names: Sequence[str], pattern: str) -> list[int]:
    """Return the indices of the `names` that match `pattern`, in any letter case."""
    return [index for index, name in enumerate(names) if re.fullmatch(pattern, name, re.I | re.S)]


def infer_schema(
    table: Table, options: ImportOptions, defaults: Mapping[str, list[int]] | None = None
) -> ColumnSchema:
    """Take each role from `options`, or else from a format's `defaults`, or else from aliases."""
    roles, ignored = _resolve_column_options(table, options)
    assigned_columns = set(ignored).union(*roles.values())
    keys = [
        "" if index in assigned_columns else normalize_column_name(name)
        for index, name in enumerate(table.names)
    ]
    detected_roles = [role for role in ROLES if role not in roles]
    for role in detected_roles:
        if defaults and role in defaults:
            columns = [index for index in defaults[role] if index not in ignored]
        else:
            columns = _find_role_columns(role, table, keys)
        if columns:
            roles[role] = columns
    return ColumnSchema(table.names, roles, ignored, detected_roles)


def _resolve_column_options(table: Table, options: ImportOptions) -> tuple[Roles, list[int]]:
    """Return the columns that `options` assigns to each role, and the ignored columns."""

    def find_named_columns(name: str) -> list[int]:
        # pandas appends ".1" to the second of two equal names.
        pattern = re.escape(name or "column 1") + (r"(\.\d+)?" if name.endswith(")") else "")
        indices = [index for index, other in enumerate(table.names) if re.fullmatch(pattern, other)]
        return indices or find_columns(table.names, pattern)

    roles: Roles = {}
    explicit_columns: set[int] = set()
    for option in sorted([*ROLES, "ignore"], key=lambda name: name in options.inherited):
        names = getattr(options, option)
        groups = list(map(find_named_columns, dict.fromkeys(names)))
        if option in options.inherited:
            groups = [[] if explicit_columns.intersection(group) else group for group in groups]
            if option != "ignore" and not all(groups):
                continue
        else:
            explicit_columns.update(*groups)
            try:
                for name in names:
                    if not find_named_columns(name):
                        check_name("column", name, table.names)
            except LearnbenchError as error:
                table.raise_header_error(str(error))
        roles[option] = [index for group in groups for index in group]
        if option not in ("kcs", "ignore"):
            check_unique_columns(table, [table.names[index] for index in roles[option]])
        if len(roles[option]) > {"correct": 1, "max_score": 1, "time": 2}.get(option, math.inf):
            table.raise_header_error(f"--{option.replace('_', '-')} names too many columns.")
    ignored = roles.pop("ignore")
    return {role: columns for role, columns in roles.items() if columns}, ignored


def _find_role_columns(role: str, table: Table, keys: list[str]) -> list[int]:
    key = next((key for key in ROLE_ALIASES.get(role, ()) if key in keys), None)
    if role == "kcs" and key in (None, "kcdefault"):
        return _find_kc_model_columns(table, keys, key)
    if key is None:
        return []
    check_unique_columns(table, [key] * keys.count(key))
    before, after = _COMPANION_COLUMNS.get(key, ("", ""))
    return [keys.index(name) for name in (before, key, after) if name and name in keys]


def _find_kc_model_columns(table: Table, keys: list[str], model_key: str | None) -> list[int]:
    """Find the "KC (model)" columns, which DataShop repeats for a step with several KCs."""
    columns_by_model: dict[str, list[int]] = {}
    for index, name in enumerate(table.names):
        model = re.sub(r"\.\d+$", "", name)
        key = normalize_column_name(model)
        is_model = key == model_key if model_key else re.fullmatch(r"(?i)kc ?\(.*\)", model)
        if keys[index] and is_model and key not in ("kcsinglekc", "kcuniquestep"):
            columns_by_model.setdefault(model, []).append(index)
    if len(columns_by_model) > 1:
        choices = ", ".join(map(repr, columns_by_model))
        table.raise_header_error(f"there are several KC models: {choices}. Choose one with --kcs.")
    return next(iter(columns_by_model.values()), [])


def check_unique_columns(table: Table, names: Iterable[str]) -> None:
    seen_names: set[str] = set()
    for name in names:
        if name in seen_names:
            table.raise_header_error(f"two columns are named {name!r}. Rename or remove one.")
        seen_names.add(name)


def require_roles(table: Table, schema: ColumnSchema, *roles: str) -> None:
    """Raise unless `schema` has at least one of `roles`."""
    if not schema.roles.keys() & roles:
        subject = {"student": "names the student", "correct": "contains the answers"}.get(
            roles[0], "names the question or the KCs"
        )
        table.raise_header_error(
            f"no column {subject}; found {format_names(table.names, 30)}. Pass "
            f"{' or '.join(f'--{role}' for role in roles)}"
            + (", or add a header row." if roles == ("student",) else ".")
        )

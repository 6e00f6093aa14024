"""The words that people search with, and those that descriptions use for the same thing."""

_FILLERS = "a an and are by can do for from how i in into is it me my of on or over the this to use with"
FILLERS = frozenset(_FILLERS.split())

_NEAR = {
    "loop iterate foreach every": "for_each, repeat",
    "while poll": "until, repeat",
    "parallel concurrent simultaneous": "concurrency, needs",
    "throttle": "rate",
    "depend dependency dependencies after order": "needs",
    "if else conditional condition switch": "when, case, otherwise",
    "catch try exception": "on_error, recover",
    "cleanup teardown always": "finally",
    "backoff flaky again": "retry",
    "deadline": "timeout",
    "second minute hour": "duration",
    "return output": "result",
    "parameter param argument arg": "input, argument",
    "secret credential token password login": "secret, auth",
    "fetch download upload post put api rest curl url web webhook endpoint": "http, request",
    "command bash shell exec execute cli subprocess terminal": "program, shell",
    "human user confirm confirmation approve permission": "approval, person",
    "delay pause": "sleep, wait",
    "llm ai": "model, completion",
    "exit abort": "ends early",
    "subworkflow child nested": "another workflow",
    "save store create": "write, create",
    "open load": "read",
    "directory dir folder": "directory, folder, files",
    "find search grep lookup": "find, search, match",
    "delete remove": "delete, remove",
    "history": "log",
    "change changed": "diff",
    "ticket bug issue": "issue, ticket",
    "repo": "repository",
    "array": "list",
    "dict dictionary object": "map",
    "string": "text",
    "count length len": "size, number",
    "total add": "sum",
    "unique dedupe deduplicate duplicate": "distinct",
    "concat concatenate combine": "join, merge",
    "regexp regular": "regex, pattern",
    "lowercase": "lower case",
    "uppercase": "upper case",
    "date today current": "time, moment",
    "stringify serialize": "toJson",
    "transform convert": "reshape, map",
    "where select": "filter",
}
_BY_WORD = {word: near.split(", ") for words, near in _NEAR.items() for word in words.split()}


def near_words(word: str) -> list[str]:
    """Each is a word or a phrase. `word` may be a plural, or end in -ing."""
    stem = word.removesuffix("ing")
    forms = (word, word.removesuffix("s"), word.removesuffix("es"), stem, stem + "e")
    return next((_BY_WORD[form] for form in forms if form in _BY_WORD), [])

"""Shell fragments for steps. None holds a single quote, so each fits in a quoted YAML value."""


def meet(count, file="met"):
    """Goes on only once so many scripts have reached it."""
    return f"echo >> {file}; until [ $(wc -l < {file}) -ge {count} ]; do sleep 0.01; done"


def counted(file, succeeds_at=1):
    """Prints how many times it has run, and fails until the given time."""
    return f"echo >> {file}; n=$(wc -l < {file}); echo $((n)); [ $n -ge {succeeds_at} ]"


def until_exists(file):
    return f"until [ -e {file} ]; do sleep 0.01; done"

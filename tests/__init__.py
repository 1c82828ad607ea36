"""The tests. pytest's `--jaxtyping-packages` option imports only a top-level package, so its checker lies here."""


def check_arrays(function):
    """Check the arguments and results that are annotated with shapes. The other annotations are mypy's to check."""
    from beartype import beartype

    annotations = function.__annotations__.items()
    function.__annotations__ = {name: hint for name, hint in annotations if "jaxtyping." in repr(hint)}
    return beartype(function)

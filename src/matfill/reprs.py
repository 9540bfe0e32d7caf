"""How results show in a notebook."""

import html


class Printed:
    """A result whose text is laid out in columns, and may hold users' ids."""

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

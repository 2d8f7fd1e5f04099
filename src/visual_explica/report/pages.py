"""Pages that are one file each, and need no server and no network."""

from visual_explica.core.templates import templates


def render_page(package: str, template: str, **context: object) -> str:
    """`template` is among the package's own, and may extend `page.html` and use `bars.html` from here."""
    return templates(package, "visual_explica.report").get_template(template).render(context)

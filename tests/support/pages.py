"""Checks that any page must pass."""

# WCAG's contrast of each piece of visible text against the colors behind it.
_FAINT = """root => {
  const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const light = layers => {
    for (const color of ["#fff", ...layers]) { paint.fillStyle = color; paint.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map(each => each / 255)
      .map(each => (each <= 0.04045 ? each / 12.92 : ((each + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const hasText = each => [...each.childNodes].some(node => node.nodeType == 3 && node.data.trim());
  return [...root.querySelectorAll("*")].filter(each => hasText(each) && each.checkVisibility()).filter(each => {
    const behind = [];
    for (let at = each; at; at = at.parentElement) behind.unshift(getComputedStyle(at).backgroundColor);
    const ratio = light([...behind, getComputedStyle(each).color]) / light(behind);
    return Math.max(ratio, 1 / ratio) < 4.5;
  }).map(each => each.textContent.slice(0, 40));
}"""


def assert_readable(page, picture, root="body"):
    """On a laptop and on a phone. Leaves a screenshot of each beside `picture`."""
    for width in (390, 1366):
        page.set_viewport_size({"width": width, "height": 768})
        page.screenshot(path=picture.with_name(f"{picture.name}-{width}.png"))
        assert page.locator(root).evaluate(_FAINT) == []
        assert page.locator(root).evaluate("each => each.getBoundingClientRect().left + each.scrollWidth") <= width


def opened(browser, path):
    context = browser.new_context(viewport={"width": 1366, "height": 768}, offline=True)
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    page = context.new_page()
    page.goto(path.as_uri())
    return page

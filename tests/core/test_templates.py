import pytest

from visual_explica.core.templates import web_link


@pytest.mark.parametrize(
    ("url", "link"),
    [
        ("https://a.example/p?id=7", "https://a.example/p?id=7"),
        ("https://me:secret@a.example/a b).jpg", "https://a.example/a%20b%29.jpg"),
        ("https://a.example/p.jpg?X-Amz-Signature=abc", "https://a.example/p.jpg"),
        ("https://a.example/p?u=jo%40mail.example", "https://a.example/p"),
        ("javascript:alert(1)", None),
        ("/home/me/photo.jpg", None),
    ],
)
def test_a_link_is_a_web_address_without_secrets(url, link):
    assert web_link(url) == link

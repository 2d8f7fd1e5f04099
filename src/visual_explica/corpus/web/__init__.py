"""Downloads from strangers, politely and with care."""

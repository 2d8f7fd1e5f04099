"""The one way to call a service: what its failures mean, what each gets, and the client for models."""

"""Front ends over the `Session` API."""

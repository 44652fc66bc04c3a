"""The file protocol between the engine and people's editors: requests, returns, the watcher."""

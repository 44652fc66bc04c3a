"""`--cluster`: the heavy work on Ray. Ray is not even imported unless it is asked for."""

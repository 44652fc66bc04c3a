"""`--cluster`: the heavy work on Ray, which is imported only if it is asked for."""

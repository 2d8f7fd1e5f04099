"""Visual-ExpliCa: a picture for each sentence of a pair, and the connective that joins them."""

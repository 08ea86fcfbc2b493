"""The group method of data handling: a network of quadratics in pairs, grown a layer at a time."""

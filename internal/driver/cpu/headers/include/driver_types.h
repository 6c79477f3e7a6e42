// What device code needs from this header is built in.

/* A shared library that a bundle has to carry. */
int classify(int byte) { return byte > 'm'; }

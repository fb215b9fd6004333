/* Stands in for Graphviz. Its drawing tells its arguments and how its input began. */
#include <stdio.h>

int main(int argc, char** argv) {
  char word[16] = "";
  if (argc != 2 || scanf("%15s", word) != 1) return 1;
  printf("<svg>drawn with %s from a %s</svg>\n", argv[1], word);
  return 0;
}

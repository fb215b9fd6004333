#include "apps/python/bundle/command_line.h"

int main(int argc, char** argv) { return strop_private_main(argc, argv); }

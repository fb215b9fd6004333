#pragma once

#include "strop/strop.h"

/* The command line's main. */
STROP_API int strop_private_main(int argc, char** argv);

# Takes the place of libzip's module, whose targets `dist` and `distcheck` would reach a parent project.
function(Dist)
endfunction()

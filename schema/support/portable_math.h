// Functions built from + - * / alone, so that they give the same bits on every CPU and with every
// C library. The tables of quantized models come from them. Accurate to about 1e-14.
#pragma once

namespace strop::portable {

double Exp(double x);
double Expm1(double x);
double Log(double x);
double Tanh(double x);
double Erf(double x);
// 1 - Erf(x), accurate in the tail too.
double Erfc(double x);

}  // namespace strop::portable

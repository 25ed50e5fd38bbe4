// Polynomials for float32 results, lowest power first. scripts/fit.py makes this file.
#pragma once

namespace cliffless::fits {

// sin(x) = x + x z P(z), for z = x^2.
// From 0 to 2.47, within 2e-11.
inline constexpr double kSin[] = {-0.166666666261, 0.00833333110624, -0.00019840867892, 2.75253676845e-06, -2.38886073932e-08};

// asin(x) = x + x z P(z), for z = x^2.
// From 0 to 0.25, within 3e-10.
inline constexpr double kAsin[] = {0.166666599913, 0.0750050418592, 0.0445169547648, 0.0318077225774, 0.0144385875813, 0.0375164757284};

// atan(x) = x + x z P(z), for z = x^2.
// From 0 to 1, within 3e-09.
inline constexpr double kAtan[] = {-0.33333299089, 0.199985482805, -0.142642416396, 0.109521855582, -0.0840344968191, 0.0579575823074, -0.0311778344613, 0.0109145995572, -0.00179362030999};

// erf(x) = x + x P(z), for z = x^2.
// From 0 to 1, within 1e-09.
inline constexpr double kErf[] = {0.128379165914, -0.376126271361, 0.112836001776, -0.0268544446492, 0.00518953545018, -0.000802084226816, 7.88912283509e-05};

// erfc(x) = exp(P(u)), for u = x - 1; the error is that of erf.
// From 0 to 3, within 1e-09.
inline constexpr double kErfc[] = {-1.84960551648, -2.63896681593, -0.843118336395, -0.041500688413, 0.0098908922162, -0.00182616345195, 0.000185574068639};

// erfinv(x) = x P(w), for w = -log(1 - x^2).
// From 0 to 5, within 6e-09.
inline constexpr double kErfinv[] = {0.886226920495, 0.232013818039, 0.011548653895, -0.00233429617868, -0.000127481648621, 4.45652151426e-05, 3.9832382622e-06, -1.97646135382e-06, 2.21030524536e-07, -8.79101780733e-09};

// erfinv(x) = x P(u), for u = sqrt(w) - 3.
// From -0.764 to 1, within 6e-09.
inline constexpr double kErfinvTail[] = {2.83297679569, 1.00167508676, 0.00944568419679, -0.00763941006654, 0.00568317223764, -0.00358698756439, 0.00149585708096, -7.66195623927e-05, -0.000318723530401, 0.000128964227119};

// lgamma(x) = (x - 1) (x - 2) t P(u), for t = 1 / (x + 2) and u = t - 1/4.
// From -0.15 to 0.15, within 3e-09.
inline constexpr double kLgamma[] = {1.69113733528, -0.344242079118, 9.45192782928, -2.22932033702, 93.820635886, -18.4114487465, 1103.29927455, -173.170508953, 12378.5566062, -2332.26021628, 306131.651658, 2025.73833772, -3217001.2274, -843481.762128, 154711593.145};

}  // namespace cliffless::fits

#pragma once

#include <algorithm>
#include <chrono>

// The seconds that the shortest of so many runs takes. With no runs it is zero, which stands for "not timed".
template <class Function> double best(int runs, Function function) {
  double shortest = 0;
  for (int run = 0; run < runs; ++run) {
    auto start = std::chrono::steady_clock::now();
    function();
    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    shortest = run == 0 ? taken.count() : std::min(shortest, taken.count());
  }
  return shortest;
}

// Blocks its stream until the host shows the ticket, so that the launches behind it are all
// waiting when the GPU comes to them.
__device__ unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// flags[0] is the host's last ticket. flags[1] is set if the gate gave up waiting.
extern "C" __global__ void gate(volatile long long* flags, long long ticket, long long patience) {
  const unsigned long long start = nanoseconds();
  while (flags[0] < ticket)
    if (nanoseconds() - start > patience) {
      flags[1] = 1;
      return;
    }
}

extern "C" __global__ void end_of_call() {}

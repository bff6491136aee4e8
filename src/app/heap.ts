import { constants, type NodeGCPerformanceDetail, PerformanceObserver } from 'node:perf_hooks'
import { getHeapStatistics } from 'node:v8'
import type { Heap } from '../broker-node/queries/heap-guard.js'

/** This process's heap. At any other time than after a full collection, most of what is in use may be garbage. */
export const processHeap: Heap = {
  limitBytes: getHeapStatistics().heap_size_limit,
  watch(listener) {
    const observer = new PerformanceObserver((list) => {
      const kinds = list.getEntries().map((entry) => (entry as { detail?: NodeGCPerformanceDetail }).detail?.kind)
      if (kinds.includes(constants.NODE_PERFORMANCE_GC_MAJOR)) listener(getHeapStatistics().used_heap_size)
    })
    observer.observe({ type: 'gc' })
    return () => observer.disconnect()
  },
}

/** A remark on the stretch of a filter or a query from `start`. With no `end`, it is on the token there. */
export interface Mark {
  severity: 'error' | 'warning'
  message: string
  start: number
  end?: number
}

import type { ComponentChildren } from 'preact'
import { type Json, parseJson, stringifyJson } from '../../../protocol/json.js'
import { clipped } from '../format.js'

const COLUMNS_LIMIT = 30
const CELL_CHARACTERS = 200

export interface Column<Row> {
  title: string
  cell(row: Row): ComponentChildren
  isNumber?: boolean
}

interface TableProps<Row> {
  columns: readonly Column<Row>[]
  rows: readonly Row[] | undefined
  /** What to say when there are no rows. */
  empty: string
}

export function Table<Row>({ columns, rows, empty }: TableProps<Row>) {
  if (!rows?.length) return <p class="empty">{rows ? empty : 'Loading…'}</p>
  const align = ({ isNumber }: Column<Row>) => (isNumber ? 'number' : undefined)
  return (
    <div class="scroller">
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} scope="col" class={align(column)}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <tr key={at}>
              {columns.map((column) => (
                <td key={column.title} class={align(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  )
}

const fieldsOf = (data: Json): Map<string, Json> =>
  new Map(typeof data === 'object' && data !== null && !Array.isArray(data) ? Object.entries(data) : [['$data', data]])

function cellText(value: Json | undefined): string {
  if (value === undefined) return ''
  return clipped(typeof value === 'string' ? value : stringifyJson(value), CELL_CHARACTERS)
}

/** Rows of JSON, with a column for each of their fields. */
export function DataTable({ jsons, empty }: { jsons: readonly string[] | undefined; empty: string }) {
  const rows = jsons?.map((json) => fieldsOf(parseJson(json)))
  const names = [...new Set(rows?.flatMap((row) => [...row.keys()]))].slice(0, COLUMNS_LIMIT)
  const columns = names.map((title): Column<Map<string, Json>> => {
    return { title, isNumber: typeof rows![0]!.get(title) === 'number', cell: (row) => cellText(row.get(title)) }
  })
  return <Table columns={columns} rows={rows} empty={empty} />
}

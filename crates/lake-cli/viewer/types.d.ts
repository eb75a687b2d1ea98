// The answers of src/view/answers, and of src/view/file.rs.

type Cell = string | null;
type Child = Node | string | number | null | undefined | false | Child[];
type Params = Record<string, string | number | boolean | null | undefined>;
type Failure = { error: string; hint?: string | null };
type ChangeClass = "created" | "schema change" | "data change" | "maintenance" | "other";
type RowChange = "insert" | "update" | "delete";

interface TableSummary {
  id: string;
  schema: string;
  name: string;
  is_view: boolean;
  label: Cell;
  columns?: number | null;
  rows?: number | null;
  files?: number | null;
  bytes?: number | null;
  delete_files?: number | null;
  delete_bytes?: number | null;
  inlined_rows?: number | null;
  version?: number | null;
}

interface SnapshotChange {
  action: string;
  /** The name at the time. */
  object: string;
  old_name: Cell;
  class: ChangeClass;
  /** The last name, through renames and replaces. */
  table: Cell;
}

interface Snapshot {
  id: number;
  time: string;
  author: Cell;
  message: Cell;
  is_amended: boolean;
  changes: SnapshotChange[];
}

interface LakeEvent {
  time: string;
  after_snapshot: number;
  author: Cell;
  kind: string;
  detail: Cell;
  amended_snapshot: number | null;
}

interface Lake {
  name: string;
  catalog_type: string;
  catalog: string;
  data_path: string;
  format_version: string;
  encrypted: boolean;
  snapshot: number;
  is_latest: boolean;
  shows_values: boolean;
  schemas: string[];
  tables: TableSummary[];
  /** Why they have no numbers. */
  tables_error: Failure | null;
  snapshots: Snapshot[];
  events: LakeEvent[];
}

interface Column {
  name: string;
  type?: Cell;
  label?: Cell;
  is_numeric?: boolean;
  is_added?: boolean;
  is_dropped?: boolean;
}

interface Rows {
  columns: Column[];
  rows: Cell[][];
}

interface Definition {
  /** Its name then. */
  table: string;
  label: Cell;
  columns: (Column & { nullable: boolean; default: Cell })[];
  partitioned_by: string[];
  sorted_by: string[];
}

interface Step {
  snapshot: number;
  table: string;
  kind: string;
  rows: number | null;
  sql: Cell;
  inputs: { table: string; version: number | null }[];
  files: { path: string; sha256: Cell }[];
}

interface Volume extends Record<RowChange, number> {
  snapshot: number;
  table: string;
  is_one_sided: boolean;
  /** Why its rows are unknown. */
  failure?: Failure | null;
}

interface ChangedRow {
  rowid: Cell;
  change: RowChange;
  /** Among the rows of several commits, a column that the table lacked then is undefined. */
  old: (Cell | undefined)[] | null;
  new: (Cell | undefined)[] | null;
  changed: number[];
  /** There, which commit it is from. */
  commit?: Volume;
}

interface ChangedRows extends Volume {
  columns: Column[];
  changed_cells: (number | null)[];
  column_changes: { change: string; column: Cell; old: Cell; new: Cell }[];
  rows: ChangedRow[];
  matches: number;
  notes: string[];
  /** In a file, how many of the rows it holds. */
  kept?: number;
  by?: string[];
  is_guessed?: boolean;
  is_same_table?: boolean;
}

interface Feed {
  commits: Volume[];
  /** Those that have rows on the page, with just those. */
  parts: ChangedRows[];
  matches: number;
  cells: [string, number][];
  kept?: number;
}

interface Check extends Partial<Failure> {
  name: string;
  view: string;
  label: Cell;
  n_fail?: number;
  sample?: Rows | null;
}

interface LineageNode {
  id: string;
  kind: string;
  role: "source" | "transform" | "target";
  files: string[];
  columns: Column[];
}

interface Answers {
  lake: Lake;
  stale: { table: string; reasons: string[]; obstacles: string[] }[];
  checks: Check[];
  sets: {
    name: string;
    version: number;
    citation: string;
    time: string;
    author: Cell;
    message: string;
    members: { name: string; table: Cell; snapshot: number; rows: number; hash: string }[];
  }[];
  verification: {
    problem_count: number;
    problems: { kind: string; snapshot: number | null; detail: Cell }[];
    unsealed: [number, number][];
    head: Cell;
    snapshot: number;
    files_hashed: number;
    files_unsealed: number;
    notes: string[];
  };
  lineage: {
    nodes: LineageNode[];
    /** Columns are numbered through all nodes: source, target, is it direct, kinds, expression. */
    edges: [number, number, boolean, Cell, Cell][];
    notes: string[];
  };
  table: Definition;
  recipe: { view_sql: Cell; steps: Step[]; left_out: number; macros: string[] };
  rows: Rows & { matches: number };
  commit: {
    extra_info: Cell;
    steps: Step[];
    dropped: { table: string; rows: number | null }[];
    definitions: { name: string; is_view: boolean; old: Cell; new: Cell }[];
  };
  volume: Volume[];
  changes: ChangedRows | null;
  cells: ChangedRows | null;
  feed: Feed;
  "feed-cells": Feed;
  diff: ChangedRows;
}

interface Archive extends Pick<Answers, "lake" | "stale" | "checks" | "sets" | "lineage"> {
  written: string;
  written_by: string;
  cap: number;
  verification?: Answers["verification"];
  tables: Record<string, Definition>;
  recipes: Record<string, Answers["recipe"]>;
  commits: Record<string, Answers["commit"]>;
  changes: (Omit<ChangedRows, "columns"> & { layout: number })[];
  layouts: Column[][];
  diffs: (ChangedRows & { from: number } & Partial<Failure>)[];
}

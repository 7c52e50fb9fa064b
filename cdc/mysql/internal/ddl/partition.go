package ddl

// partitionClause reads a clause on partitions or tablespaces, which ends the statement.
func (p *parser) partitionClause(a *alteration) bool {
	switch {
	case p.accept("PARTITION BY"):
		p.partitioning(&a.options)
	case p.accept("DROP PARTITION", "TRUNCATE PARTITION"):
		a.rewrites = "a partition's rows were removed"
	case p.accept("DISCARD", "IMPORT"):
		a.rewrites = "a tablespace was discarded or imported"
	case p.accept("EXCHANGE PARTITION"):
		p.name()
		p.expect("WITH TABLE")
		a.exchangeWith, a.rewrites = p.tableName(), "a partition was exchanged with a table"
	case p.accept("CONVERT PARTITION"):
		p.name()
		p.expect("TO TABLE")
		a.splitOff, a.rewrites = p.tableName(), "a partition became a table"
	case p.accept("CONVERT TABLE"):
		a.absorbed, a.rewrites = p.tableName(), "a table became a partition"
	case p.accept("REORGANIZE PARTITION"):
		// Ranges must cover what they replace, but rows left out of new lists are dropped.
		if p.finds("VALUES IN") {
			a.rewrites = "list partitions were given new values"
		}
	case p.accept("ADD PARTITION", "COALESCE PARTITION", "ANALYZE PARTITION", "CHECK PARTITION", "OPTIMIZE PARTITION",
		"REBUILD PARTITION", "REPAIR PARTITION", "REMOVE PARTITIONING", "UPGRADE PARTITIONING", "SECONDARY_LOAD", "SECONDARY_UNLOAD"):
	default:
		return false
	}
	for !p.atEnd() {
		p.skip()
	}
	return true
}

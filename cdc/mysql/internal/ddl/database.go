package ddl

import "github.com/weir/weir/cdc"

func (p *parser) databaseName() cdc.TableName {
	return cdc.TableName{Namespace: p.session.fold(p.name())}
}

func (p *parser) createDatabase(replace bool) Statement {
	effect := Effect{Kind: SetDatabaseCharset, IfNotExists: p.accept("IF NOT EXISTS")}
	effect.Table = p.databaseName()
	effect.Charset, effect.Collation = p.databaseOptions().resolve(p.session, inherited(p.session.ServerCharset))
	if replace {
		return schema(Effect{Kind: DropDatabase, Table: effect.Table}, effect)
	}
	return schema(effect)
}

func (p *parser) alterDatabase() Statement {
	effect := Effect{Kind: SetDatabaseCharset, Table: cdc.TableName{Namespace: p.session.fold(p.session.Database)}}
	if !p.atDatabaseOption() {
		effect.Table = p.databaseName()
	}
	options := p.databaseOptions()
	if options == (encoding{}) {
		return Statement{Kind: Harmless}
	}
	effect.Charset, effect.Collation = options.resolve(p.session, inherited(p.session.ServerCharset))
	return schema(effect)
}

// atDatabaseOption tells an option from a database that is named like one.
func (p *parser) atDatabaseOption() bool {
	if !p.at("DEFAULT", "CHARACTER", "CHAR", "CHARSET", "COLLATE", "READ", "ENCRYPTION", "COMMENT") {
		return false
	}
	ahead := *p
	ahead.databaseOptions()
	return ahead.err == nil
}

func (p *parser) databaseOptions() encoding {
	var options encoding
	for !p.atEnd() {
		p.accept("DEFAULT")
		switch {
		case p.encodingOption(&options), p.accept("UPGRADE DATA DIRECTORY NAME"):
		case p.accept("ENCRYPTION", "READ ONLY", "COMMENT"):
			p.accept("=")
			p.skip()
		default:
			p.unexpected()
		}
	}
	return options
}

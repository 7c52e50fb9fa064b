package worker

import (
	"context"
	"log/slog"
	"strings"

	"github.com/weir/weir/cdc"
)

func logDecision(ctx context.Context, logger *slog.Logger, decision cdc.Decision) {
	level := slog.LevelInfo
	switch decision.Kind {
	case cdc.PipelinePaused, cdc.TablePaused, cdc.ReadBlocked, cdc.TableHeld, cdc.RereadRequested, cdc.TableDiffers, cdc.SourceRepositioned, cdc.RolledBack,
		cdc.ContractBreached, cdc.VerdictMissed, cdc.MendProposed:
		level = slog.LevelWarn
	case cdc.ReadBegan, cdc.RowsReread:
		level = slog.LevelDebug
	default:
	}
	var attributes []slog.Attr
	if decision.Table != (cdc.TableName{}) {
		attributes = append(attributes, slog.String("table", decision.Table.String()))
	}
	for _, field := range [][2]string{{"shard", decision.Shard}, {"review", decision.Review}, {"cause", decision.Cause}, {"remedy", decision.Remedy}} {
		if field[1] != "" {
			attributes = append(attributes, slog.String(field[0], field[1]))
		}
	}
	logger.LogAttrs(ctx, level, strings.ReplaceAll(string(decision.Kind), "_", " "), attributes...)
}

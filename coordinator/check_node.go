package coordinator

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/cluster"
)

// renewWithin is how long before a certificate's end a check warns of that.
const renewWithin = 30 * 24 * time.Hour

// CheckNode tests the tokens, the certificates and the peers, as far as the file has any.
func CheckNode(ctx context.Context, config *Config) (findings []cdc.Finding) {
	if tokens, err := config.API.tokens(); err != nil {
		findings = append(findings, failedCheck("tokens", err))
	} else if tokens.Admin != "" {
		findings = append(findings, cdc.Finding{Check: "tokens", Verdict: cdc.Passed, Detail: "the API needs them"})
	}
	options, err := config.memberOptions(slog.New(slog.DiscardHandler))
	if err != nil {
		return append(findings, failedCheck("certificate", err))
	}
	if config.API.TLS != nil {
		findings = append(findings, config.API.TLS.check())
	}
	if config.Cluster.Certs != "" {
		findings = append(findings, config.Cluster.keyPair().check())
	}
	if config.clustered() {
		findings = append(findings, cluster.CheckPeers(ctx, options))
	}
	return findings
}

func (p *KeyPair) check() cdc.Finding {
	certificate, err := p.load()
	if err != nil {
		return failedCheck("certificate", err)
	}
	end := certificate.Leaf.NotAfter
	finding := cdc.Finding{Check: "certificate", Verdict: cdc.Passed, Detail: p.Cert + " lasts until " + end.Format(time.DateOnly)}
	if left := time.Until(end); left < renewWithin {
		if finding.Verdict, finding.Remedy = cdc.Warned, "renew it, and restart the node"; left < 0 {
			finding.Verdict = cdc.Failed
		}
	}
	return finding
}

func failedCheck(check string, err error) cdc.Finding {
	if problem, ok := errors.AsType[*cdc.Problem](err); ok {
		return cdc.Finding{Check: check, Verdict: cdc.Failed, Detail: problem.Cause, Remedy: problem.Remedy}
	}
	return cdc.Finding{Check: check, Verdict: cdc.Failed, Detail: err.Error()}
}

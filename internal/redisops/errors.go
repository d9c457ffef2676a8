package redisops

import (
	"errors"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"steward/internal/message"
	"steward/internal/problem"
)

// passing are the refusals of a server that is starting, failing over or resharding. After CROSSSLOT the client goes by slot.
var passing = []string{"LOADING", "READONLY", "CLUSTERDOWN", "TRYAGAIN", "MASTERDOWN", "MOVED", "ASK", "BUSY", "NOREPLICAS", "UNBLOCKED", "CROSSSLOT"}

// meanings put Redis's common refusals into plain words.
var meanings = map[string]message.Message{
	"LOADING":     "redis.loading",
	"READONLY":    "redis.now_replica",
	"CLUSTERDOWN": "redis.cluster_down",
	"MASTERDOWN":  "redis.master_down",
	"BUSY":        "redis.busy",
	"NOREPLICAS":  "redis.few_replicas",
	"MOVED":       "redis.resharding",
	"ASK":         "redis.resharding",
	"TRYAGAIN":    "redis.resharding",
	"NOAUTH":      "redis.no_password",
	"WRONGPASS":   "redis.wrong_password",
	"WRONGTYPE":   "redis.wrong_type",
	"OOM":         "redis.full",
	"MISCONF":     "redis.cannot_save",
}

// meaning keeps the refusal's code, for an admin to look up. Other refusals, such as NOPERM, name what was refused, and stay whole.
func meaning(err error) message.Message {
	code := refusal(err)
	if plain, known := meanings[code]; known {
		return message.New("common.sentence", message.New("common.aside", plain, code))
	}
	return message.Of(err)
}

// Explain turns a refusal by Redis into a problem, lasting or not. It leaves other errors as they are.
func Explain(err error) error {
	switch code := refusal(err); {
	case code == "" || problem.As(err) != nil:
		return err
	case slices.Contains(passing, code) || redis.IsMaxClientsError(err):
		return problem.Wrap(err, problem.Unavailable, "redis.not_ready", meaning(err))
	default:
		return problem.New(problem.Conflict, "redis.refused", meaning(err))
	}
}

// Loading reports whether err is from a server that is still reading its data.
func Loading(err error) bool { return refusal(err) == "LOADING" }

// refusal returns the first word of an error reply, and "" for any other error.
func refusal(err error) string {
	reply, ok := errors.AsType[redis.Error](err)
	if !ok || errors.Is(err, redis.Nil) {
		return ""
	}
	code, _, _ := strings.Cut(reply.Error(), " ")
	return code
}

// optional drops the error of a command that the server may deny or lack.
func optional(err error) error {
	if problem.Lasting(Explain(err)) {
		return nil
	}
	return err
}

// unsupported reports whether the server lacks a command or denies it to this user, rather than refusing the connection.
func unsupported(err error) bool {
	code := refusal(err)
	return code == "NOPERM" || code == "NOPROTO" || code == "ERR" && problem.Lasting(Explain(err)) && !refusesConnection(err)
}

// refusesConnection picks out the answers to the AUTH and SELECT that go-redis sends ahead of the first command.
func refusesConnection(err error) bool {
	return redis.IsAuthError(err) || slices.ContainsFunc([]string{"AUTH ", "SELECT ", "DB index"}, func(start string) bool { return redis.HasErrorPrefix(err, start) })
}

// redirected reports whether a command was not run because its slot is moving, or its keys are in several.
func redirected(err error) bool {
	code := refusal(err)
	return code == "MOVED" || code == "ASK" || code == "TRYAGAIN" || code == "CROSSSLOT"
}

// firstError returns the first failure in a pipeline, other than a nil reply or a tolerated refusal.
func firstError[C redis.Cmder](cmds []C, tolerated ...string) error {
	for _, cmd := range cmds {
		if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) && !slices.Contains(tolerated, refusal(err)) {
			return err
		}
	}
	return nil
}

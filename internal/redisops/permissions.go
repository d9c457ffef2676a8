package redisops

import (
	"context"
	"slices"
	"strings"

	"steward/internal/message"
)

// A Use is something that Steward does on a target, and the commands that it sends for that, from scripts too.
type Use struct {
	For      message.Message
	Commands []string
}

// Permission is a command, and what Steward needs it for.
type Permission struct {
	Command string
	For     message.Message
}

// probeArguments make a call of each command well-formed. K stands for a key; a command that is not listed takes just that.
var probeArguments = map[string]string{
	"SCAN": "0", "INFO": "", "DBSIZE": "", "EVAL": "return 0", "EVALSHA": "x 0", "RESTORE": "K 0 x", "CLIENT NO-TOUCH": "ON",
	"SSCAN": "K 0", "SADD": "K x", "SREM": "K x", "SISMEMBER": "K x", "SMISMEMBER": "K x",
	"HSCAN": "K 0", "HGET": "K x", "HMGET": "K x", "HSET": "K x x", "HDEL": "K x", "HEXISTS": "K x",
	"ZSCAN": "K 0", "ZREM": "K x", "ZSCORE": "K x",
	"GETRANGE": "K 0 0", "PEXPIREAT": "K 0", "LTRIM": "K 0 0", "ZCOUNT": "K 0 0", "ZREMRANGEBYRANK": "K 0 0",
	"XRANGE": "K - +", "XTRIM": "K MAXLEN 0", "XPENDING": "K x",
	"LMPOP": "1 K RIGHT", "BLMOVE": "K K RIGHT RIGHT 1", "LINDEX": "K 0", "LRANGE": "K 0 0", "LPUSH": "K x", "RPUSH": "K x",
}

func probe(command string) []any {
	arguments, listed := probeArguments[command]
	if !listed {
		arguments = "K"
	}
	var call []any
	for word := range strings.FieldsSeq(command + " " + arguments) {
		if word == "K" {
			word = OwnPrefix + "probe"
		}
		call = append(call, word)
	}
	return call
}

// Missing returns the commands of the uses that the node lacks or denies, and whether it could be asked.
// Each is queued in a transaction, which is when the ACL is checked, and the transaction is then discarded.
func (n *Node) Missing(ctx context.Context, uses ...Use) (missing []Permission, checked bool, err error) {
	if n.Replica { // it refuses every write, whatever the user may do
		return nil, false, nil
	}
	// Without DISCARD a transaction could be opened but not left.
	if err := n.conn.Do(ctx, "DISCARD").Err(); refusal(err) == "" || lacks(err) {
		return nil, false, optional(err)
	}
	if err := n.conn.Do(ctx, "MULTI").Err(); err != nil {
		return nil, false, optional(err)
	}
	ctx = context.WithoutCancel(ctx) // the connection must not go back to the pool inside the transaction
	purposes := map[string][]message.Message{}
	var commands []string
	for _, use := range uses {
		for _, command := range use.Commands {
			if purposes[command] == nil {
				commands = append(commands, command)
			}
			if !slices.Contains(purposes[command], use.For) {
				purposes[command] = append(purposes[command], use.For)
			}
		}
	}
	for _, command := range commands {
		err := n.conn.Do(ctx, probe(command)...).Err()
		if err != nil && refusal(err) == "" {
			return nil, false, err
		}
		if lacks(err) {
			missing = append(missing, Permission{command, message.Join("common.clauses", purposes[command]...)})
		}
	}
	return missing, true, n.conn.Do(ctx, "DISCARD").Err()
}

// lacks tells the refusal of a command from that of its key.
func lacks(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "to run the") || strings.Contains(err.Error(), "unknown command"))
}

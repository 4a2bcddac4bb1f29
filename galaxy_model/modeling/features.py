"""The integer features of an input token. A sequence is an array of shape [tokens, FEATURE_COUNT]."""

FEATURE_COUNT = 6
TOKEN, ROLE, TURN, POSITION, SEGMENT, ORDER = range(FEATURE_COUNT)
"""Column indices. POSITION restarts in each utterance. Under UniLM's mask TURN counts back from the response (0).
Under the turn mask it counts forward, and a response shares it with the turn that it answers. A token attends only
to tokens whose ORDER is at most its own."""

ROLE_COUNT = 3
INTERLOCUTOR_ROLE, RESPONDER_ROLE, CANDIDATE_ROLE = range(ROLE_COUNT)

CONTEXT_SEGMENT, RESPONSE_SEGMENT, FIRST_CANDIDATE_SEGMENT = range(3)
"""Values of SEGMENT. Each further candidate has the next value, and is visible only to itself."""

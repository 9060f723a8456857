"""How few poisoned training rows plant a backdoor in a model?"""

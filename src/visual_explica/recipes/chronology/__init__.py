"""After Seeing Time: can a model tell when a picture is from?"""
